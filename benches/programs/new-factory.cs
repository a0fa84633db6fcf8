// Makes objects of a type that is known only at run time. On .NET, which has no factories, it uses `new`.
using System;
using System.Runtime.CompilerServices;

public class Widget
{
    public int Size;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public Widget() => Size = 7;
}

public class Gadget { }

public static class Scenario
{
    public static object Last;

    static readonly bool hasFactories = HasFactories();

    static bool HasFactories()
    {
        try { return new Passlab.ObjectFactory<Gadget>() is not null; }
        catch (PlatformNotSupportedException) { return false; }
    }

    public static int Run(int n)
    {
        if (hasFactories)
        {
            var factory = new Passlab.ObjectFactory(n > 0 ? typeof(Widget) : typeof(Gadget));
            for (int i = 0; i < n; i++)
                Last = factory.CreateInstance();
        }
        else
        {
            for (int i = 0; i < n; i++)
                Last = new Widget();
        }
        return Last is Widget ? 1 : 0;
    }
}
