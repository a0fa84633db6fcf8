// Objects made by one allocation site in a loop never leave the method, but several are live at once.
// Giving the site a single stack slot would let each instance overwrite the one before.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: checksum 1853383579
// output: best index 3
// output: chain 54321
using System;
using System.Runtime.CompilerServices;

public class Sample
{
    public int Value;
}

public class Candidate
{
    public int Index, Score;
}

public class Link
{
    public int Digit;
    public Link Next;
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        Sample previous = null;
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            var current = new Sample { Value = i * i % 251 };
            if (previous != null)
                sum = sum * 31 + current.Value - previous.Value;
            previous = current;
        }
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int BestIndex(int count)
    {
        Candidate best = null;
        for (int i = 0; i < count; i++)
        {
            var candidate = new Candidate { Index = i, Score = i * 7 % 11 };
            if (best == null || candidate.Score > best.Score)
                best = candidate;
        }
        return best.Index;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int ChainDigits(int count)
    {
        Link head = null;
        for (int i = 1; i <= count; i++)
            head = new Link { Digit = i, Next = head };

        int digits = 0;
        for (int steps = 0; head != null && steps < 8; steps++, head = head.Next)
            digits = digits * 10 + head.Digit;
        return digits;
    }

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        Console.WriteLine("best index " + BestIndex(10));
        Console.WriteLine("chain " + ChainDigits(5));
        return 0;
    }
}
