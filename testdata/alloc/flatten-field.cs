// Linked nodes that each own a Point through a readonly class-typed field.
// The floor is 40 bytes per operation (the node stays on the heap: 16 B overhead + 8 B link + 8 B time + 8 B inlined Point).
// config: default, baseline
// reports: bytes/op 40
// output: checksum 762806826
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public class Point
{
    public int X, Y;

    public Point(int x, int y) { X = x; Y = y; }
}

public class Waypoint
{
    public readonly Point Position;
    public readonly long Time;
    public readonly Waypoint Previous;

    public Waypoint(int x, int y, long time, Waypoint previous)
    {
        Position = new Point(x, y);
        Time = time;
        Previous = previous;
    }
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        Waypoint last = null;
        int seed = n;
        for (int i = 0; i < n; i++)
        {
            seed = seed * 1103515245 + 12345;
            last = new Waypoint(seed, seed * i, (long)seed * 1000 + i, last);
            if (last.Previous != null)
                last.Previous.Position.X += last.Position.Y;
        }

        int sum = 0;
        for (Waypoint point = last; point != null; point = point.Previous)
            sum = sum * 31 + point.Position.X - point.Position.Y + (int)(point.Time >> 8);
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
