// Loops over an array: the sieve of Eratosthenes.
// args: 1
// output: 171848738

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    public static long Run(int scale)
    {
        long total = 0;
        var composite = new bool[60_000];
        for (int round = 0; round < scale; round++)
        {
            for (int i = 0; i < composite.Length; i++) composite[i] = false;
            for (int i = 2; i < composite.Length; i++)
            {
                if (composite[i]) continue;
                total += i;
                for (int j = i + i; j < composite.Length; j += i) composite[j] = true;
            }
        }
        return total;
    }
}
