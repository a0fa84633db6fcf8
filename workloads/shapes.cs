// Interface calls and casts on a mix of classes.
// args: 1
// output: 189520575

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

interface IShape
{
    int Corners { get; }
    int Area();
}

class Box(int width, int height) : IShape
{
    public int Corners => 4;
    public int Area() => width * height;
}

class Square(int side) : Box(side, side);

class Triangle(int width, int height) : IShape
{
    public int Corners => 3;
    public int Area() => width * height / 2;
}

static class Work
{
    static uint state;

    static int Next(int limit) => (int)(((state = state * 1664525 + 1013904223) >> 8) % (uint)limit);

    public static long Run(int scale)
    {
        state = 1;
        var shapes = new IShape[300];
        for (int i = 0; i < shapes.Length; i++)
            shapes[i] = Next(8) switch { 0 => new Triangle(i, 3), 1 => new Square(i), _ => new Box(i, 2) };
        long total = 0;
        for (int round = 0; round < 150 * scale; round++)
            foreach (var shape in shapes) total += shape.Area() + (shape is Square ? round : shape.Corners);
        return total;
    }
}
