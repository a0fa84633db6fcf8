// Structs are boxed by being passed to a method that takes an interface.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 431437806
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public interface IShape
{
    int Area();
    int Perimeter();
}

public readonly struct Rectangle : IShape
{
    readonly int _width, _height;

    public Rectangle(int width, int height) { _width = width; _height = height; }

    public int Area() => _width * _height;
    public int Perimeter() => 2 * (_width + _height);
}

public readonly struct Square : IShape
{
    readonly int _side;

    public Square(int side) { _side = side; }

    public int Area() => _side * _side;
    public int Perimeter() => 4 * _side;
}

public static class Scenario
{
    static int Cost(IShape shape) => shape.Area() * 5 + shape.Perimeter();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
            sum = sum * 31 + Cost(new Rectangle(i & 63, i % 11)) - Cost(new Square(i % 13));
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
