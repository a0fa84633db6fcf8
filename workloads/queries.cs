// LINQ: filtering, grouping and ordering.
// args: 1
// output: 2051066

using System;
using System.Linq;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

record Order(int Id, int Customer, int Price);

static class Work
{
    static uint state;

    static int Next(int limit) => (int)(((state = state * 1664525 + 1013904223) >> 8) % (uint)limit);

    public static long Run(int scale)
    {
        state = 7;
        var orders = Enumerable.Range(0, 500).Select(id => new Order(id, Next(20), Next(500))).ToList();
        long total = 0;
        for (int round = 0; round < 8 * scale; round++)
        {
            total += orders.Where(order => order.Price > round % 100).Select(order => order.Price * 2).Sum();
            total += orders.GroupBy(order => order.Customer).Max(group => group.Sum(order => order.Price));
            total += orders.Take(50).OrderBy(order => order.Price).Skip(3).First().Id;
        }
        return total;
    }
}
