// foreach over an IEnumerable<int> that is always a List<int>, which boxes the list's enumerator.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 683034240
// output: bytes/op 0
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Total(IEnumerable<int> values)
    {
        int total = 0;
        foreach (int value in values)
            total += value;
        return total;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var values = new List<int> { 3, 1, 4, 1, 5, 9, 2, 6 };
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            values[i & 7] = i;
            sum = sum * 31 + Total(values);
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
