// Removing an allocation must not remove, hoist or repeat the explicit static constructor that it triggers.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: iteration 499
// output: Late initialized
// output: iteration 501
// output: checksum 610614778
// output: before the unused object
// output: Unused initialized
// output: after the unused object
// output: before the unused object
// output: after the unused object
// output: before the uninitialized object
// output: Raw initialized
// output: uninitialized value 0
using System;
using System.Runtime.CompilerServices;

public class Unused
{
    static Unused() { Console.WriteLine("Unused initialized"); }
}

public class Late
{
    public int Value;

    static Late() { Console.WriteLine("Late initialized"); }

    public Late(int value) { Value = value; }
}

public class Never
{
    public int Value;

    static Never() { Console.WriteLine("Never initialized"); }

    public Never(int value) { Value = value; }
}

public class Raw
{
    public int Value = 9;

    static Raw() { Console.WriteLine("Raw initialized"); }
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            if (i == 499)
                Console.WriteLine("iteration 499");
            if (i >= 500)
                sum = sum * 31 + new Late(i).Value;
            if (i == 501)
                Console.WriteLine("iteration 501");
            if (i >= 5000)
                sum += new Never(i).Value;
        }
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void CreateAndDrop()
    {
        Console.WriteLine("before the unused object");
        new Unused();
        Console.WriteLine("after the unused object");
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int CreateRaw()
    {
        Console.WriteLine("before the uninitialized object");
        return ((Raw)RuntimeHelpers.GetUninitializedObject(typeof(Raw))).Value;
    }

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        CreateAndDrop();
        CreateAndDrop();
        Console.WriteLine("uninitialized value " + CreateRaw());
        return 0;
    }
}
