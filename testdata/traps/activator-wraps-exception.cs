// Activator and `new T()` wrap a constructor's exception in TargetInvocationException; plain `new` does not.
// Activator also refuses a private constructor, and runs a struct's explicit parameterless one.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: checksum 148146417
// output: new: bare
// output: new T(): wrapped InvalidOperationException
// output: CreateInstance<T>: wrapped InvalidOperationException
// output: CreateInstance(Type): wrapped InvalidOperationException
// output: private constructor: MissingMethodException
// output: struct constructor: value 5
using System;
using System.Reflection;
using System.Runtime.CompilerServices;

public class Fragile
{
    public static bool Fail;
    public int Value = 3;

    public Fragile()
    {
        if (Fail)
            throw new InvalidOperationException();
    }
}

public class Hidden
{
    public int Value = 4;

    Hidden() { }
}

public struct Seeded
{
    public int Value;

    public Seeded() { Value = 5; }
}

public static class Scenario
{
    static T Make<T>() where T : new() => new T();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string Outcome(int kind)
    {
        try
        {
            int value = kind switch
            {
                0 => new Fragile().Value,
                1 => Make<Fragile>().Value,
                2 => Activator.CreateInstance<Fragile>().Value,
                3 => ((Fragile)Activator.CreateInstance(typeof(Fragile))).Value,
                4 => ((Hidden)Activator.CreateInstance(typeof(Hidden))).Value,
                _ => Make<Seeded>().Value,
            };
            return "value " + value;
        }
        catch (TargetInvocationException e)
        {
            return e.InnerException is InvalidOperationException ? "wrapped InvalidOperationException" : "wrapped";
        }
        catch (InvalidOperationException)
        {
            return "bare";
        }
        catch (MissingMethodException)
        {
            return "MissingMethodException";
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            Fragile.Fail = i % 53 == 52;
            sum = sum * 31 + Outcome(i & 3).Length;
        }
        return sum;
    }

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        Fragile.Fail = true;
        Console.WriteLine("new: " + Outcome(0));
        Console.WriteLine("new T(): " + Outcome(1));
        Console.WriteLine("CreateInstance<T>: " + Outcome(2));
        Console.WriteLine("CreateInstance(Type): " + Outcome(3));
        Console.WriteLine("private constructor: " + Outcome(4));
        Console.WriteLine("struct constructor: " + Outcome(5));
        return 0;
    }
}
