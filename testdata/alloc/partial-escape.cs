// Every reading is examined locally, and one in twenty is also linked into a static list.
// The floor is 2 bytes per operation (one 40 B object is kept per 20 operations).
// config: default, baseline
// reports: bytes/op 2
// output: checksum 992475056
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public class Reading
{
    public long Time;
    public int Sensor, Value;
    public Reading Next;

    public int Scaled => Value * (Sensor + 1);
}

public static class Scenario
{
    static Reading s_sampled;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Keep(Reading reading)
    {
        reading.Next = s_sampled;
        s_sampled = reading;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        s_sampled = null;
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            var reading = new Reading { Time = i * 250L, Sensor = i & 7, Value = sum >> 12 };
            sum = sum * 31 + reading.Scaled + i;
            if (i % 20 == 19)
                Keep(reading);
        }

        for (Reading kept = s_sampled; kept != null; kept = kept.Next)
            sum = sum * 31 + kept.Scaled + (int)kept.Time;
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
