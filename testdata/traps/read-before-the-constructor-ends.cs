// A base constructor reads a field that is always filled later, so the field can be seen null.
// without-each: sroa, flatten, stack-alloc
// output: -1
// output: 3
using System;

class Part { public int X = 3; }
abstract class Base { protected Base() => Console.WriteLine(Peek()); protected abstract int Peek(); }
class Owner : Base
{
    readonly Part part;
    public Owner() => part = new Part();
    protected override int Peek() => part is null ? -1 : part.X;
    public int Value => part.X;
}

static class Program
{
    static Owner kept;

    static void Main() => Console.WriteLine((kept = new Owner()).Value);
}
