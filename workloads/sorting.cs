// Sorting with a comparer and with a comparison.
// args: 1
// output: 128268

using System;
using System.Collections.Generic;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

record Person(int Age, int Pay);

class ByAge : IComparer<Person>
{
    public int Compare(Person a, Person b) => a.Age != b.Age ? a.Age - b.Age : a.Pay - b.Pay;
}

static class Work
{
    static uint state;

    static int Next(int limit) => (int)(((state = state * 1664525 + 1013904223) >> 8) % (uint)limit);

    public static long Run(int scale)
    {
        state = 5;
        long total = 0;
        for (int round = 0; round < scale; round++)
        {
            var people = new List<Person>();
            for (int i = 0; i < 1000; i++) people.Add(new Person(Next(90), Next(100_000)));
            people.Sort(new ByAge());
            total += people[300].Pay;
            people.Sort((a, b) => b.Pay.CompareTo(a.Pay));
            total += people[500].Pay;
        }
        return total;
    }
}
