// Delegates that capture variables, and boxed values.
// args: 1
// output: 203605000

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    static int Fold(int[] numbers, int start, Func<int, int, int> step)
    {
        foreach (int number in numbers) start = step(start, number);
        return start;
    }

    static int Weigh(object value) => value is int number ? number : value is bool flag && flag ? 1 : 0;

    public static long Run(int scale)
    {
        var (numbers, total) = (new[] { 3, 1, 4, 1, 5, 9 }, 0L);
        for (int round = 0; round < 20_000 * scale; round++)
        {
            int factor = round & 15;
            total += Fold(numbers, round, (sum, number) => sum + number * factor) + Weigh(factor) + Weigh(factor > 3);
        }
        return total;
    }
}
