// Strings as keys: splitting a text and counting its words.
// args: 1
// output: 1498

using System;
using System.Collections.Generic;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    static uint state;

    static int Next(int limit) => (int)(((state = state * 1664525 + 1013904223) >> 8) % (uint)limit);

    public static long Run(int scale)
    {
        state = 4;
        var letters = new char[8000];
        for (int i = 0; i < letters.Length; i++) letters[i] = Next(5) == 0 ? ' ' : (char)('a' + Next(4));
        var (text, total) = (new string(letters), 0L);
        for (int round = 0; round < 2 * scale; round++)
        {
            var counts = new Dictionary<string, int>();
            foreach (var word in text.Split(' ', StringSplitOptions.RemoveEmptyEntries))
                counts[word] = counts.TryGetValue(word, out int count) ? count + 1 : 1;
            total += counts.Count + counts["a"];
        }
        return total;
    }
}
