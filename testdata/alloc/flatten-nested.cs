// An array of segments that each own two points: two levels of objects collapse into one array.
// One operation is one segment, and all segments are live together.
// The floor is 16 bytes per operation (the payload of four ints).
// config: default, baseline
// reports: bytes/op 16
// output: checksum 1971097349
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public class Point
{
    public int X, Y;

    public Point(int x, int y) { X = x; Y = y; }
}

public class Segment
{
    public Point From { get; }
    public Point To { get; }

    public Segment(Point from, Point to) { From = from; To = to; }

    public int TaxicabLength => Math.Abs(To.X - From.X) + Math.Abs(To.Y - From.Y);
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var segments = new Segment[n];
        int seed = n;
        for (int i = 0; i < segments.Length; i++)
        {
            seed = seed * 1103515245 + 12345;
            segments[i] = new Segment(new Point(seed >> 4, i), new Point(seed >> 9, (seed * i) >> 4));
        }

        for (int i = 0; i < n; i++)
            segments[i * 7 % n].To.X += segments[i].From.Y;

        int sum = 0;
        for (int i = n - 1; i >= 0; i--)
            sum = sum * 31 + segments[i].TaxicabLength;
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
