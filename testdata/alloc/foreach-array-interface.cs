// foreach over an IEnumerable<int> field that always holds an array, which allocates an array enumerator.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 2029422589
// output: bytes/op 0
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

public class Series
{
    readonly IEnumerable<int> _values;

    public Series(IEnumerable<int> values) { _values = values; }

    public int CountAbove(int threshold)
    {
        int count = 0;
        foreach (int value in _values)
            if (value > threshold)
                count++;
        return count;
    }
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var values = new int[8];
        var series = new Series(values);
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            values[i & 7] = i * 29 % 53;
            sum = sum * 31 + series.CountAbove(i % 47);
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
