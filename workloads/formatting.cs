// Strings: building, formatting, searching and parsing.
// args: 1
// output: 600946

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    public static long Run(int scale)
    {
        var (text, total) = (new System.Text.StringBuilder(), 0L);
        for (int i = 0; i < 1200 * scale; i++)
        {
            string line = text.Clear().Append("item ").Append(i).Append(',').Append($"{i * 7 % 1000}:end").ToString();
            int comma = line.IndexOf(','), colon = line.IndexOf(':');
            total += int.Parse(line.AsSpan(comma + 1, colon - comma - 1)) + line.Replace('e', 'E').Length;
        }
        return total;
    }
}
