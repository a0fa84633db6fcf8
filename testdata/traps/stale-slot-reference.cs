// A reference is loaded from a slot, the slot is overwritten, and the old reference is read.
// Turning the reference into a pointer to the slot would read the new occupant instead.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: checksum 657463608
// output: overwritten by a callee 21099
// output: slot set to null 8
using System;
using System.Runtime.CompilerServices;

public class Item
{
    public int Value;
}

public class Entry
{
    public int Value;
}

public class Ticket
{
    public int Value;
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var items = new Item[8];
        for (int i = 0; i < items.Length; i++)
            items[i] = new Item { Value = i };

        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            Item old = items[i & 7];
            items[i * 3 & 7] = new Item { Value = i + 100 };
            sum = sum * 31 + old.Value;
        }
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Replace(Entry[] entries, int index) => entries[index] = new Entry { Value = 99 };

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int OverwrittenByCallee(int index)
    {
        var entries = new[] { new Entry { Value = 10 }, new Entry { Value = 20 } };
        Entry old = entries[index];
        Replace(entries, index);
        old.Value++;
        return old.Value * 1000 + entries[index].Value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int ClearedSlot(int index)
    {
        var tickets = new[] { new Ticket { Value = 7 }, new Ticket { Value = 8 } };
        Ticket old = tickets[index];
        tickets[index] = null;
        return old != null ? old.Value : 0;
    }

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        Console.WriteLine("overwritten by a callee " + OverwrittenByCallee(1));
        Console.WriteLine("slot set to null " + ClearedSlot(1));
        return 0;
    }
}
