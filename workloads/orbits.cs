// Structs with operators: bodies that attract each other.
// args: 1
// output: 20803

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

readonly record struct Vector(double X, double Y, double Z)
{
    public static Vector operator +(Vector a, Vector b) => new(a.X + b.X, a.Y + b.Y, a.Z + b.Z);
    public static Vector operator -(Vector a, Vector b) => new(a.X - b.X, a.Y - b.Y, a.Z - b.Z);
    public static Vector operator *(Vector a, double k) => new(a.X * k, a.Y * k, a.Z * k);
    public double Dot(Vector b) => X * b.X + Y * b.Y + Z * b.Z;
}

struct Body
{
    public Vector At, Speed;
    public double Mass;
}

static class Work
{
    public static long Run(int scale)
    {
        var bodies = new Body[8];
        for (int i = 0; i < bodies.Length; i++) bodies[i] = new Body { At = new(i, i * i % 5, i % 3), Mass = 1 + i };
        for (int step = 0; step < 400 * scale; step++)
        {
            for (int i = 0; i < bodies.Length; i++)
                for (int j = i + 1; j < bodies.Length; j++)
                {
                    var gap = bodies[j].At - bodies[i].At;
                    double square = gap.Dot(gap) + 0.1, pull = 1e-4 / (square * Math.Sqrt(square));
                    bodies[i].Speed += gap * (pull * bodies[j].Mass);
                    bodies[j].Speed -= gap * (pull * bodies[i].Mass);
                }
            foreach (ref var body in bodies.AsSpan()) body.At += body.Speed * 1e-3;
        }
        return (long)(bodies[0].At.Dot(bodies[1].At) * 1e6);
    }
}
