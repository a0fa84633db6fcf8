// A call with more targets than the analysis follows. What it is given, and what it gives, count as unknown.
// without-each: type-flow, flatten
// output: 70 Kept
using System;

var makers = new IMaker[70];
Fill<int>.From(makers, 0);
int count = 0;
object last = null;
foreach (var maker in makers)
    if ((last = maker.Swap(new Kept())) is Kept) count++;
Console.WriteLine(count + " " + ((IName)last).Name);

interface IName { string Name { get; } }
class Kept : IName { public string Name => "Kept"; }
interface IMaker { object Swap(object given); }
class Maker<T> : IMaker { public object Swap(object given) => given is IName ? given : null; }
struct A<T>;
struct B<T>;

static class Fill<T>
{
    public static void From(IMaker[] all, int at)
    {
        at = Ten<A<T>>(all, Ten<B<T>>(all, Ten<T>(all, at)));
        Ten<A<A<T>>>(all, Ten<A<B<T>>>(all, Ten<B<A<T>>>(all, Ten<B<B<T>>>(all, at))));
    }

    static int Ten<U>(IMaker[] all, int at) => Five<(U, byte)>(all, Five<(U, long)>(all, at));

    static int Five<U>(IMaker[] all, int at)
    {
        (all[at], all[at + 1], all[at + 2]) = (new Maker<U>(), new Maker<A<U>>(), new Maker<B<U>>());
        (all[at + 3], all[at + 4]) = (new Maker<A<A<U>>>(), new Maker<B<B<U>>>());
        return at + 5;
    }
}
