// Dictionaries and sets with integer keys.
// args: 1
// output: 11845548

using System;
using System.Collections.Generic;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    static uint state;

    static int Next(int limit) => (int)(((state = state * 1664525 + 1013904223) >> 8) % (uint)limit);

    public static long Run(int scale)
    {
        state = 3;
        var (counts, seen, total) = (new Dictionary<int, int>(), new HashSet<long>(), 0L);
        for (int i = 0; i < 6000 * scale; i++)
        {
            int key = Next(4000);
            counts[key] = counts.GetValueOrDefault(key) + 1;
            if (!seen.Add(key * 31L % 1000)) seen.Remove(key / 4);
        }
        foreach (var (key, count) in counts) total += (long)key * count;
        return total + seen.Count;
    }
}
