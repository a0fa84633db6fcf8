// An accumulator object is handed down a recursive search that never keeps it.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 615661
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public class SearchStats
{
    public int Visited, Solutions;
}

public static class Scenario
{
    static void CountSteps(int remaining, SearchStats stats)
    {
        stats.Visited++;
        if (remaining <= 0)
        {
            if (remaining == 0)
                stats.Solutions++;
            return;
        }
        CountSteps(remaining - 2, stats);
        CountSteps(remaining - 3, stats);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            var stats = new SearchStats();
            CountSteps(2 + i % 7, stats);
            sum = sum * 31 + stats.Visited * 8 + stats.Solutions;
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
