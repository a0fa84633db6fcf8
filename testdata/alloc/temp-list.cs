// A temporary List<int> receives 3 to 6 items, so its backing array is sometimes replaced by a larger one.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 699387009
// output: bytes/op 0
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

public static class Scenario
{
    static int MiddleStep(int value, int steps)
    {
        var trail = new List<int>();
        for (int k = 0; k < steps; k++)
        {
            value = (value & 1) == 0 ? value / 2 : value * 3 + 1;
            trail.Add(value);
        }
        return trail[trail.Count / 2] + trail[trail.Count - 1];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
            sum = sum * 31 + MiddleStep(i + 1, 3 + (i & 3));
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
