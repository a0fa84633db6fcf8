// A temporary object holds two other temporary objects in its fields.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 1359240231
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public class Point
{
    public int X, Y;

    public Point(int x, int y) { X = x; Y = y; }
}

public class Bounds
{
    readonly Point _min, _max;

    public Bounds(Point min, Point max) { _min = min; _max = max; }

    public void Grow(int amount) { _max.X += amount; _max.Y += amount; }

    public int Area => (_max.X - _min.X) * (_max.Y - _min.Y);
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            var bounds = new Bounds(new Point(i % 5, i % 7), new Point(10 + i % 13, 10 + i));
            bounds.Grow(i & 3);
            sum = sum * 31 + bounds.Area;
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
