// A four-element scratch array, indexed by data, that must start out zeroed on every call.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 171521943
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public static class Scenario
{
    static int MostCommonBitPair(int value)
    {
        var counts = new int[4];
        for (int shift = 0; shift < 16; shift += 2)
            counts[(value >> shift) & 3]++;

        int best = 0;
        for (int k = 1; k < counts.Length; k++)
            if (counts[k] > counts[best])
                best = k;
        return best * 16 + counts[best];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
            sum = sum * 31 + MostCommonBitPair(i * 40503);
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
