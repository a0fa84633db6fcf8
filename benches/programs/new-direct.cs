// What the reflective ways of making an object are held against.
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
        for (int i = 0; i < n; i++)
            Last = new Widget();
        return Last is Widget ? 1 : 0;
    }
}
