// A local object is modified inside a try block and read by the catch and finally handlers.
// Fields promoted to registers must hold their latest values at every point that can throw.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: checksum 117485691
// output: division fails 10011
// output: index fails 20312
// output: callee fails 41314
// output: nothing fails 1316
using System;
using System.Runtime.CompilerServices;

public class Progress
{
    public int Stage, Total;
}

public static class Scenario
{
    static int s_seenInFinally;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Commit(Progress progress, bool fail)
    {
        progress.Stage = 4;
        if (fail)
            throw new InvalidOperationException();
        progress.Stage = 5;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Attempt(int[] table, int divisor, int index, bool fail)
    {
        var progress = new Progress();
        try
        {
            progress.Stage = 1;
            progress.Total += 60 / divisor;
            progress.Stage = 2;
            progress.Total += table[index];
            progress.Stage = 3;
            Commit(progress, fail);
            progress.Stage = 6;
        }
        catch (Exception)
        {
            progress.Total += 1000 * progress.Stage;
        }
        finally
        {
            s_seenInFinally = progress.Stage;
            progress.Total++;
        }
        return progress.Total * 10 + s_seenInFinally;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int[] table = { 100, 200, 300 };
        int sum = 0;
        for (int i = 0; i < n; i++)
            sum = sum * 31 + Attempt(table, i % 97, i % 89 == 88 ? 3 : i % 3, i % 83 == 82);
        return sum;
    }

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        int[] table = { 100 };
        Console.WriteLine("division fails " + Attempt(table, 0, 0, false));
        Console.WriteLine("index fails " + Attempt(table, 2, 1, false));
        Console.WriteLine("callee fails " + Attempt(table, 2, 0, true));
        Console.WriteLine("nothing fails " + Attempt(table, 2, 0, false));
        return 0;
    }
}
