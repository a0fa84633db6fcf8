// Builds ImmutableArrays of varying length and keeps them all: the Builder is temporary, its array is not.
// The floor is 44 bytes per operation (8 B slot + a kept int[] of 1 to 4 elements, which averages 36 B).
// config: default, baseline
// reports: bytes/op 44
// output: checksum 2141742080
// output: bytes/op 0
using System;
using System.Collections.Immutable;
using System.Runtime.CompilerServices;

public static class Scenario
{
    static ImmutableArray<int> Multiples(int value, int count)
    {
        var builder = ImmutableArray.CreateBuilder<int>(count);
        for (int k = 1; k <= count; k++)
            builder.Add(value * k);
        return builder.MoveToImmutable();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var results = new ImmutableArray<int>[n];
        int seed = n;
        for (int i = 0; i < n; i++)
        {
            seed = seed * 1103515245 + 12345 + i;
            results[i] = Multiples(seed, 1 + (i & 3));
        }

        int sum = 0;
        for (int i = n - 1; i >= 0; i--)
            foreach (int value in results[i])
                sum = sum * 31 + value;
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
