// Lists whose elements are shifted, shared with a copy, or held while the list grows, must not be flattened.
// without-each: sroa, flatten, stack-alloc
// output: 9
// output: 9
// output: 9
// output: 9
// output: 9
using System;
using System.Collections.Generic;

class Shifted { public int X; }
class Copied { public int X; }
class Held { public int X; }
class Resized { public int X; }
class Cloned { public int X; }
class Holder { public Cloned Inner = new(); public Holder Copy() => (Holder)MemberwiseClone(); }

static class Program
{
    static Resized[] current, old;

    static void Main()
    {
        var shifted = new List<Shifted> { new() { X = 1 }, new() { X = 2 } };
        Shifted second = shifted[1];
        shifted.RemoveAt(0);
        second.X = 9;
        Console.WriteLine(shifted[0].X);

        var copied = new List<Copied> { new() { X = 1 } };
        Copied[] copy = copied.ToArray();
        copy[0].X = 9;
        Console.WriteLine(copied[0].X);

        var held = new List<Held> { new() { X = 1 } };
        Held first = held[0];
        for (int i = 0; i < 20; i++)
            held.Add(new Held());
        first.X = 9;
        Console.WriteLine(held[0].X);

        old = current = [new Resized()];
        Array.Resize(ref current, 4);
        current[0].X = 9;
        Console.WriteLine(old[0].X);

        var holder = new Holder();
        holder.Copy().Inner.X = 9;
        Console.WriteLine(holder.Inner.X);
    }
}
