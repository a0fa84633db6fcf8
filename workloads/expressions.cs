// Virtual calls down a tree: evaluating a formula.
// args: 1
// output: 77748

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

abstract class Term
{
    public abstract int At(int x);
}

class Number(int value) : Term
{
    public override int At(int x) => value;
}

class Variable : Term
{
    public override int At(int x) => x;
}

class Sum(Term left, Term right) : Term
{
    public override int At(int x) => left.At(x) + right.At(x);
}

class Product(Term left, Term right) : Term
{
    public override int At(int x) => left.At(x) * right.At(x);
}

static class Work
{
    static uint state;

    static int Next(int limit) => (int)(((state = state * 1664525 + 1013904223) >> 8) % (uint)limit);

    static Term Grow(int depth) => depth == 0 ? Next(2) == 0 ? new Variable() : new Number(Next(9))
        : Next(3) == 0 ? new Product(Grow(depth - 1), Grow(depth - 1)) : new Sum(Grow(depth - 1), Grow(depth - 1));

    public static long Run(int scale)
    {
        state = 2;
        var (formula, total) = (Grow(6), 0L);
        for (int x = 0; x < 600 * scale; x++) total += formula.At(x) & 0xff;
        return total;
    }
}
