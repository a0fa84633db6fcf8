// Times a program's `Scenario.Run(n)`, which does some operation n times. The same assembly runs on both sides.
using System;
using System.Diagnostics;

public static class Driver
{
    const int Operations = 1000, Batches = 15;
    // Long enough for .NET to profile the code and compile it at its top tier.
    const long WarmUp = 1_200_000_000, Batch = 25_000_000;

    static double NanosecondsPerOperation(long duration)
    {
        long start = Stopwatch.GetTimestamp(), elapsed, runs = 0;
        do
        {
            Scenario.Run(Operations);
            runs++;
        } while ((elapsed = Stopwatch.GetTimestamp() - start) < duration);
        return (double)elapsed / runs / Operations;
    }

    static long Allocated(int operations)
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        Scenario.Run(operations);
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }

    public static void Main()
    {
        int checksum = Scenario.Run(Operations);
        NanosecondsPerOperation(WarmUp);
        var times = new double[Batches];
        for (int batch = 0; batch < Batches; batch++)
            times[batch] = NanosecondsPerOperation(Batch);
        Array.Sort(times);
        long bytes = (Allocated(2 * Operations) - Allocated(Operations)) / Operations;
        Console.WriteLine(checksum + " " + bytes + " " + times[Batches / 2]);
    }
}
