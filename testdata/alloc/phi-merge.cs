// Two allocation sites in different branches merge into one variable that is then modified and read.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 1070121334
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public class Interval
{
    public int Low, High;

    public Interval(int low, int high) { Low = low; High = high; }

    public void Widen(int margin) { Low -= margin; High += margin; }
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            int a = i * 37 % 101, b = i * 11 % 97;
            Interval interval = a < b ? new Interval(a, b) : new Interval(b, a + 1);
            interval.Widen(i & 3);
            sum = sum * 31 + interval.High * 3 - interval.Low;
        }
        return sum;
    }

    public static int Main()
    {
        Run(1000);
        long start = GC.GetAllocatedBytesForCurrentThread();
        int first = Run(1000);
        long middle = GC.GetAllocatedBytesForCurrentThread();
        int second = Run(2000);
        long end = GC.GetAllocatedBytesForCurrentThread();
        Console.WriteLine("checksum " + ((first * 31 + second) & int.MaxValue));
        Console.WriteLine("bytes/op " + ((end - middle) - (middle - start)) / 1000);
        return 0;
    }
}
