// An array holds subclass instances, and other arrays are used through a base element type.
// Flattening must not slice the subclass, change the stride, or lose ArrayTypeMismatchException.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: checksum 1826209238
// output: read through object[] 20
// output: cat into Cat[] stored
// output: dog into Cat[] ArrayTypeMismatchException
using System;
using System.Runtime.CompilerServices;

public class Shape
{
    public int Size;

    public virtual int Area() => Size;
}

public class Box : Shape
{
    public int Height;

    public override int Area() => Size * Height;
}

public sealed class Coin
{
    public int Value, Year;
}

public class Animal
{
}

public sealed class Cat : Animal
{
}

public sealed class Dog : Animal
{
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var shapes = new Shape[n];
        for (int i = 0; i < n; i++)
            shapes[i] = i % 7 == 6 ? new Box { Size = i, Height = 3 } : new Shape { Size = i };

        int sum = 0;
        foreach (Shape shape in shapes)
            sum = sum * 31 + shape.Area();
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int ValueAt(object[] things, int index) => things[index] is Coin coin ? coin.Value : 0;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string Store(bool dog)
    {
        Animal[] animals = new Cat[2];
        try
        {
            animals[0] = dog ? new Dog() : new Cat();
            return "stored";
        }
        catch (ArrayTypeMismatchException)
        {
            return "ArrayTypeMismatchException";
        }
    }

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        var coins = new[] { new Coin { Value = 5, Year = 1990 }, new Coin { Value = 20, Year = 2004 } };
        Console.WriteLine("read through object[] " + ValueAt(coins, 1));
        Console.WriteLine("cat into Cat[] " + Store(false));
        Console.WriteLine("dog into Cat[] " + Store(true));
        return 0;
    }
}
