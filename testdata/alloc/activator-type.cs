// A temporary object is created by Activator.CreateInstance(typeof(X)) and cast to its class.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 1380291840
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public class RetryPolicy
{
    public int BaseDelay = 50;
    public int Attempt;

    public int NextDelay() => BaseDelay << Attempt++;
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            var policy = (RetryPolicy)Activator.CreateInstance(typeof(RetryPolicy));
            policy.Attempt = i % 5;
            sum = sum * 31 + policy.NextDelay() + policy.NextDelay();
        }
        return sum;
    }

    public static int Main()
    {
        Run(1000);
        long start = GC.GetAllocatedBytesForCurrentThread();
        int first = Run(1000);
        long middle = GC.GetAllocatedBytesForCurrentThread();
        int second = Run(2000);
        long end = GC.GetAllocatedBytesForCurrentThread();
        Console.WriteLine("checksum " + ((first * 31 + second) & int.MaxValue));
        Console.WriteLine("bytes/op " + ((end - middle) - (middle - start)) / 1000);
        return 0;
    }
}
