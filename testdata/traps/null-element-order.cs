// A null element must throw NullReferenceException where it is dereferenced, not where it is loaded
// or passed on: side effects before that point happen, and those after it do not.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: checksum 1452268077
// output: dereferenced in a callee 128
// output: passed but not used 147
// output: field store 158
// output: receiver of a call 168
// output: index out of range 19
using System;
using System.Runtime.CompilerServices;

public class Data
{
    public int X, Y;

    public int Constant(int ignored) => 1;
}

public static class Scenario
{
    static int s_trace;

    static int Step(int digit)
    {
        s_trace = s_trace * 10 + digit;
        return digit;
    }

    static void Accumulate(Data data)
    {
        Step(2);
        data.X += data.Y;
        Step(3);
    }

    static void Ignore(Data data) => Step(4);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Trace(Data[] items, int index, int kind)
    {
        s_trace = 0;
        try
        {
            Step(1);
            if (kind == 0)
                Accumulate(items[index]);
            else if (kind == 1)
                Ignore(items[index]);
            else if (kind == 2)
                items[index].X = Step(5);
            else
                items[index].Constant(Step(6));
            Step(7);
        }
        catch (NullReferenceException)
        {
            Step(8);
        }
        catch (IndexOutOfRangeException)
        {
            Step(9);
        }
        return s_trace;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var items = new Data[n];
        for (int i = 0; i < n; i++)
            if (i % 101 != 100)
                items[i] = new Data { X = i, Y = 2 };

        int sum = 0;
        for (int i = 0; i < n; i++)
            sum = sum * 31 + Trace(items, i, i & 3) + (items[i] == null ? 0 : items[i].X);
        return sum;
    }

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        var items = new Data[1];
        Console.WriteLine("dereferenced in a callee " + Trace(items, 0, 0));
        Console.WriteLine("passed but not used " + Trace(items, 0, 1));
        Console.WriteLine("field store " + Trace(items, 0, 2));
        Console.WriteLine("receiver of a call " + Trace(items, 0, 3));
        Console.WriteLine("index out of range " + Trace(items, 1, 2));
        return 0;
    }
}
