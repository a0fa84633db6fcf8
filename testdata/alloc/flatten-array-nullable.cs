// An array of small objects in which some slots stay null; elements are updated through a method call.
// One operation is one slot, and all slots are live together.
// The floor is 12 bytes per operation (8 B payload + a null flag, padded to the payload's 4 B alignment).
// config: default, baseline
// reports: bytes/op 12
// output: checksum 1316603578
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public class Data
{
    public int X, Y;
}

public static class Scenario
{
    static void Accumulate(Data data) => data.X += data.Y;

    static void Update(Data[] items, int index)
    {
        if (items[index] != null)
            Accumulate(items[index]);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var items = new Data[n];
        int seed = n;
        for (int i = 0; i < n; i++)
        {
            seed = seed * 1103515245 + 12345;
            if (i % 4 != 3)
                items[i] = new Data { X = seed, Y = seed * i };
        }

        for (int i = 0; i < n; i++)
            Update(items, i * 7 % n);

        int sum = 0;
        for (int i = n - 1; i >= 0; i--)
            sum = sum * 31 + (items[i] == null ? 1 : items[i].X);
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
