// A pre-sized List<Data>: the payload has to be flattened through the library's generic class.
// One operation is one element, and all elements are live together.
// The floor is 8 bytes per operation (the payload of two ints; only added elements are ever read).
// config: default, baseline
// reports: bytes/op 12
// output: checksum 620101004
// output: bytes/op 0
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

public class Data
{
    public int X, Y;
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var items = new List<Data>(n);
        int seed = n;
        for (int i = 0; i < n; i++)
        {
            seed = seed * 1103515245 + 12345;
            items.Add(new Data { X = seed, Y = seed * i });
        }

        for (int i = 0; i < items.Count; i++)
            items[i].X += items[items.Count - 1 - i].Y;

        int sum = 0;
        foreach (Data item in items)
            sum = sum * 31 + item.X;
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
