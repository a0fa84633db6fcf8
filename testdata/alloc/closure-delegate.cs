// A lambda captures two locals, modifies one of them, and is called by a higher-order function.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 1009895208
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public static class Scenario
{
    static int ApplyTwice(Func<int, int> step, int value) => step(step(value));

    static int Advance(int value, int offset)
    {
        int calls = 0;
        int result = ApplyTwice(x => { calls++; return x * 3 + offset; }, value);
        return result + calls;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
            sum = sum * 31 + Advance(i, i % 9);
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
