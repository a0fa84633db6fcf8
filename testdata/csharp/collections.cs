// output: Di, Ann, Cy, Bo
// output: Oslo:35.5, Rome:28.0
// output: (Ann, Cy), (Cy, Ann)
// output: x6, y15, z7
// output: Person { Name = Di, Age = 41, City = Oslo }
// output: [the, 3], [cat, 1], [hat, 1]
// output: [1, a], [3, c]
// output: 2 9
// output: 4, 3, 2, 1
// output: 0, 1, 2, 3, 7, 8
// output: 2
// output: two3
// output: Collection was modified; enumeration operation may not execute.
using System;
using System.Collections;
using System.Collections.Generic;
using System.Collections.Immutable;
using System.Linq;

record Person(string Name, int Age, string City);

static class Program
{
    static void Show<T>(IEnumerable<T> items) => Console.WriteLine(string.Join(", ", items));

    static void Main()
    {
        var people = new List<Person> { new("Ann", 31, "Oslo"), new("Bo", 25, "Rome"), new("Cy", 31, "Rome"), new("Di", 40, "Oslo") };
        Show(people.OrderByDescending(p => p.Age).ThenBy(p => p.Name).Select(p => p.Name));
        Show(people.GroupBy(p => p.City).Select(g => $"{g.Key}:{g.Average(p => p.Age):F1}"));
        Show(from a in people join b in people on a.Age equals b.Age where a != b select (a.Name, b.Name));
        Show(Enumerable.Range(1, 7).Chunk(3).Select(c => c.Sum()).Zip("xyz", (n, c) => $"{c}{n}"));
        Console.WriteLine(people.MaxBy(p => p.Age) with { Age = 41 });

        var counts = new Dictionary<string, int>(StringComparer.OrdinalIgnoreCase);
        foreach (string word in "the The cat and THE hat".Split(' '))
            counts[word] = counts.GetValueOrDefault(word) + 1;
        counts.Remove("and");
        Show(counts);
        Show(new SortedDictionary<int, char> { [3] = 'c', [1] = 'a' });
        var set = new HashSet<(int, int)> { (1, 2), (1, 2), (2, 1) };
        Console.WriteLine(set.Count + " " + new SortedSet<int> { 5, 1, 9 }.Max);

        var queue = new PriorityQueue<string, double>();
        queue.EnqueueRange([("late", 2.5), ("soon", 0.5)]);
        var list = new LinkedList<int>(new Stack<int>(new Queue<int>([1, 2, 3])));
        list.AddFirst(queue.Dequeue().Length);
        Show(list);
        Show(ImmutableList.Create(3, 1, 2).Add(0).Sort().Concat(ImmutableSortedSet.Create(8, 7)));
        Console.WriteLine(ImmutableDictionary<string, int>.Empty.Add("k", 1).SetItem("k", 2)["k"]);
        Console.WriteLine(new ArrayList { 1, "two", 3.0 }.OfType<string>().Single() + new BitArray(3, true).Length);
        try { foreach (var person in people) people.Remove(person); }
        catch (InvalidOperationException e) { Console.WriteLine(e.Message); }
    }
}
