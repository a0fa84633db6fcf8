// A List<T> grows or shifts its elements while a reference to one of them is held.
// A pointer into the old backing array would lose the write or name a different element.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: checksum 1341356364
// output: held across RemoveAt 2
// output: modified after Add 12
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

public class Account
{
    public int Balance;
}

public class Job
{
    public int Id;
}

public class Note
{
    public int Length;
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var accounts = new List<Account> { new Account() };
        for (int i = 0; i < n; i++)
        {
            Account parent = accounts[i / 2];
            accounts.Add(new Account { Balance = i });
            parent.Balance += i + 1;
        }

        int sum = 0;
        foreach (Account account in accounts)
            sum = sum * 31 + account.Balance;
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int HeldAcrossRemove()
    {
        var jobs = new List<Job>(4) { new Job { Id = 1 }, new Job { Id = 2 }, new Job { Id = 3 } };
        Job held = jobs[1];
        jobs.RemoveAt(0);
        return held.Id;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int ModifiedAfterAdd(int length)
    {
        var notes = new List<Note>(4);
        var note = new Note();
        notes.Add(note);
        note.Length = length;
        return notes[0].Length;
    }

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        Console.WriteLine("held across RemoveAt " + HeldAcrossRemove());
        Console.WriteLine("modified after Add " + ModifiedAfterAdd(12));
        return 0;
    }
}
