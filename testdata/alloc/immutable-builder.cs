// Builds a one-element ImmutableArray through the library's Builder and reads it straight away.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 45123468
// output: bytes/op 0
using System;
using System.Collections.Immutable;
using System.Runtime.CompilerServices;

public static class Scenario
{
    static ImmutableArray<int> Single(int value)
    {
        var builder = ImmutableArray.CreateBuilder<int>(1);
        builder.Add(value);
        return builder.MoveToImmutable();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            ImmutableArray<int> values = Single(i ^ 123);
            sum = sum * 31 + values[0] + values.Length;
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
