// Iterator methods that feed each other.
// args: 1
// output: 60782250

using System;
using System.Collections.Generic;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    static IEnumerable<int> Range(int count)
    {
        for (int i = 0; i < count; i++) yield return i;
    }

    static IEnumerable<int> Odd(IEnumerable<int> numbers)
    {
        foreach (int number in numbers)
            if (number % 2 == 1) yield return number;
    }

    public static long Run(int scale)
    {
        long total = 0;
        for (int round = 0; round < 3000 * scale; round++)
            foreach (int number in Odd(Range(4 + round % 8))) total += number * round;
        return total;
    }
}
