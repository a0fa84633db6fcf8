// A stencil over rectangular arrays: heat spreading through a plate.
// args: 1
// output: 7075554

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    static void Step(double[,] from, double[,] to)
    {
        for (int y = 1; y < from.GetLength(0) - 1; y++)
            for (int x = 1; x < from.GetLength(1) - 1; x++)
                to[y, x] = 0.25 * (from[y - 1, x] + from[y + 1, x] + from[y, x - 1] + from[y, x + 1]);
    }

    public static long Run(int scale)
    {
        var (now, next) = (new double[64, 64], new double[64, 64]);
        for (int x = 0; x < 64; x++) now[0, x] = next[0, x] = 100;
        for (int round = 0; round < 15 * scale; round++)
        {
            Step(now, next);
            (now, next) = (next, now);
        }
        return (long)(now[5, 30] * 1e6);
    }
}
