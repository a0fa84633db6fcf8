// A method returns two results in a System.Tuple that the caller takes apart at once.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 367254881
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public static class Scenario
{
    static Tuple<int, int> Divide(int dividend, int divisor) =>
        Tuple.Create(dividend / divisor, dividend % divisor);

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            Tuple<int, int> result = Divide(i * 17, 1 + i % 9);
            sum = sum * 31 + result.Item1 - result.Item2;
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
