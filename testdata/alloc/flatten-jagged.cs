// A jagged array of small objects whose rows hold 2 to 5 elements. One operation is one row.
// The floor is 60 bytes per operation (8 B outer slot + 24 B row overhead + an average of 3.5 payloads of 8 B).
// config: default, baseline
// reports: bytes/op 60
// output: checksum 1846831244
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public class Cell
{
    public int Value, Weight;
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var rows = new Cell[n][];
        int seed = n;
        for (int i = 0; i < rows.Length; i++)
        {
            var row = new Cell[2 + (i & 3)];
            for (int k = 0; k < row.Length; k++)
            {
                seed = seed * 1103515245 + 12345;
                row[k] = new Cell { Value = seed, Weight = seed * i + k };
            }
            rows[i] = row;
        }

        for (int i = n - 2; i >= 0; i--)
            rows[i][0].Value += rows[i + 1][1].Weight;

        int sum = 0;
        foreach (Cell[] row in rows)
            foreach (Cell cell in row)
                sum = sum * 31 + cell.Value - cell.Weight;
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
