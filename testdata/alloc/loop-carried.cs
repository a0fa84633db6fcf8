// Immutable vectors are accumulated, so each iteration's result is the next iteration's input.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 608694596
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public sealed class Vec
{
    public int X { get; }
    public int Y { get; }

    public Vec(int x, int y) { X = x; Y = y; }

    public static Vec operator +(Vec a, Vec b) => new Vec(a.X + b.X, a.Y + b.Y);
    public static Vec operator *(Vec a, int factor) => new Vec(a.X * factor, a.Y * factor);
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var total = new Vec(1, 2);
        for (int i = 0; i < n; i++)
            total = total * 3 + new Vec(i, total.X ^ i);
        return total.X * 31 + total.Y;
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
