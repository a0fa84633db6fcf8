// Small objects that die at once: arithmetic on a class of vectors.
// args: 1
// output: 17438

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

class Vector(double x, double y)
{
    public double X => x;
    public double Y => y;
    public Vector Plus(Vector other) => new(x + other.X, y + other.Y);
    public Vector Times(double k) => new(x * k, y * k);
}

static class Work
{
    public static long Run(int scale)
    {
        var (at, speed) = (new Vector(0, 50), new Vector(3, 0));
        for (int step = 0; step < 40_000 * scale; step++)
        {
            speed = speed.Plus(new Vector(0, -9.8).Times(0.01));
            at = at.Plus(speed.Times(0.01));
            if (at.Y < 0) speed = new Vector(speed.X, Math.Abs(speed.Y));
        }
        return (long)(at.X + at.Y * 1000);
    }
}
