// Local objects outlive their frame as a lambda's capture and as a bound delegate's target.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: checksum 1627593008
// output: first sequence 12
// output: second sequence 102
using System;
using System.Runtime.CompilerServices;

public class Total
{
    public int Value;
}

public class Sequence
{
    public int Current;

    public int Next() => ++Current;
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static Func<int, int> MakeAdder(int start)
    {
        var total = new Total { Value = start };
        Func<int, int> add = amount => total.Value += amount;
        total.Value *= 2;
        return add;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static Func<int> MakeSequence(int start) => new Sequence { Current = start }.Next;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        Func<int, int> older = MakeAdder(1);
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            Func<int, int> newer = MakeAdder(i);
            sum = sum * 31 + older(3) * 7 + newer(5);
            if (i % 4 == 0)
                older = newer;
        }
        return sum;
    }

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        Func<int> tens = MakeSequence(10), hundreds = MakeSequence(100);
        tens();
        hundreds();
        Console.WriteLine("first sequence " + tens());
        Console.WriteLine("second sequence " + hundreds());
        return 0;
    }
}
