// Recursion: binomial coefficients and partitions, without a table.
// args: 1
// output: 20828

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    static int Choose(int n, int k) => k == 0 || k == n ? 1 : Choose(n - 1, k - 1) + Choose(n - 1, k);

    static int Partitions(int n, int largest) =>
        n == 0 ? 1 : n < 0 || largest == 0 ? 0 : Partitions(n - largest, largest) + Partitions(n, largest - 1);

    public static long Run(int scale)
    {
        long total = 0;
        for (int round = 0; round < scale; round++) total += Choose(17, 7 + round % 3) + Partitions(24 + round % 2, 12);
        return total;
    }
}
