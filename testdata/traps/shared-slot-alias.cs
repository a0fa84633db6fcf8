// One object is stored in two slots of an array and then modified through one of them.
// Copying its payload into each slot would make the slots independent.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: checksum 1351477352
// output: after a write through the other slot 42
using System;
using System.Runtime.CompilerServices;

public class Counter
{
    public int Value;
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var slots = new Counter[n];
        for (int i = 0; i < n; i++)
            slots[i] = i % 5 == 4 ? slots[i - 3] : new Counter { Value = i };

        for (int i = 0; i < n; i++)
            slots[i].Value += i;

        int sum = 0;
        foreach (Counter counter in slots)
            sum = sum * 31 + counter.Value;
        return sum;
    }

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        Console.WriteLine("after a write through the other slot " + WriteThroughAlias(0, 2));
        return 0;
    }

    public class Tally
    {
        public int Value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int WriteThroughAlias(int first, int second)
    {
        var slots = new Tally[3];
        var shared = new Tally { Value = 1 };
        slots[first] = shared;
        slots[second] = shared;
        slots[first].Value = 42;
        return slots[second].Value;
    }
}
