// Makes objects of a type that is known only at run time.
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

    public static int Run(int n)
    {
        Type type = n > 0 ? typeof(Widget) : typeof(Gadget);
        for (int i = 0; i < n; i++)
            Last = Activator.CreateInstance(type);
        return Last is Widget ? 1 : 0;
    }
}
