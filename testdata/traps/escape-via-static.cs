// An argument reaches a static field two calls down, through mutual recursion, and only sometimes.
// The caller writes to it afterwards, so storing a copy at the point of escape is not enough.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: checksum 1096349687
// output: remembered value 15
// output: remembered revision 18
using System;
using System.Runtime.CompilerServices;

public class Sample
{
    public int Value, Revision;
}

public static class Scenario
{
    static Sample s_remembered;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Inspect(Sample sample, int depth) => depth == 0 ? sample.Value : Forward(sample, depth - 1);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Forward(Sample sample, int depth)
    {
        if (depth == 2 && sample.Value % 5 == 0)
            s_remembered = sample;
        return Inspect(sample, depth) + 1;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Measure(int value)
    {
        var sample = new Sample { Value = value };
        int result = Inspect(sample, value & 3);
        sample.Revision = result;
        return result;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        s_remembered = null;
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            sum = sum * 31 + Measure(i);
            if (s_remembered != null)
                sum += s_remembered.Value * 3 + s_remembered.Revision;
        }
        return sum;
    }

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        Measure(15);
        Measure(16);
        Console.WriteLine("remembered value " + s_remembered.Value);
        Console.WriteLine("remembered revision " + s_remembered.Revision);
        return 0;
    }
}
