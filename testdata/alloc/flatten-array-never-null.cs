// An array of small objects that is completely filled before any slot is read.
// One operation is one slot, and all slots are live together.
// The floor is 8 bytes per operation (the payload of two ints; no null flag is needed).
// config: default, baseline
// reports: bytes/op 8
// output: checksum 1288180644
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

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var items = new Data[n];
        int seed = n;
        for (int i = 0; i < items.Length; i++)
        {
            seed = seed * 1103515245 + 12345;
            items[i] = new Data { X = seed, Y = seed * i };
        }

        for (int i = 0; i < n; i++)
            Accumulate(items[i * 7 % n]);

        int sum = 0;
        for (int i = n - 1; i >= 0; i--)
            sum = sum * 31 + items[i].X;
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
