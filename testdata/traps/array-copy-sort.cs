// Array.Copy, Array.Sort and Array.Reverse move references while one element is held in a local.
// The held reference follows the object, not the slot, and a copy shares its elements.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: checksum 107794512
// output: held across a sort 102035
// output: held across a reverse 13
using System;
using System.Runtime.CompilerServices;

public class Score
{
    public int Points;
}

public class Runner : IComparable<Runner>
{
    public int Time;

    public int CompareTo(Runner other) => Time.CompareTo(other.Time);
}

public class Card
{
    public int Rank;
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var scores = new Score[4];
        for (int k = 0; k < scores.Length; k++)
            scores[k] = new Score { Points = k };

        var copy = new Score[4];
        Array.Copy(scores, copy, scores.Length);

        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            scores[i & 3].Points += i;
            sum = sum * 31 + copy[i * 3 & 3].Points;
        }
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int HeldAcrossSort()
    {
        var runners = new[] { new Runner { Time = 30 }, new Runner { Time = 10 }, new Runner { Time = 20 } };
        Runner held = runners[0];
        Array.Sort(runners);
        held.Time += 5;
        return runners[0].Time * 10000 + runners[1].Time * 100 + runners[2].Time;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int HeldAcrossReverse()
    {
        var cards = new[] { new Card { Rank = 1 }, new Card { Rank = 2 }, new Card { Rank = 3 } };
        Card held = cards[0];
        Array.Reverse(cards);
        return held.Rank * 10 + cards[0].Rank;
    }

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        Console.WriteLine("held across a sort " + HeldAcrossSort());
        Console.WriteLine("held across a reverse " + HeldAcrossReverse());
        return 0;
    }
}
