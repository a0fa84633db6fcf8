// Identity is observed by ==, ReferenceEquals, the default Equals and the identity hash code.
// Objects with equal fields stay distinct, and an object stays itself wherever it is stored.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: checksum 1606040724
// output: same after a store True
// output: hash survives a store True
// output: two boxes are the same False
// output: two empty objects are equal False
using System;
using System.Runtime.CompilerServices;

public class Marker
{
    public readonly int Value;

    public Marker(int value) { Value = value; }
}

public class Badge
{
    public readonly int Value;

    public Badge(int value) { Value = value; }
}

public class Seat
{
    public readonly int Value;

    public Seat(int value) { Value = value; }
}

public class Empty
{
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            var first = new Marker(i);
            Marker second = i % 3 == 0 ? first : new Marker(i);
            sum = sum * 31 + second.Value + (first == second ? 1 : 0);
        }
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static bool SameAfterStore(int index)
    {
        var badges = new Badge[2];
        var badge = new Badge(5);
        badges[index] = badge;
        return ReferenceEquals(badges[index], badge);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static bool HashSurvivesStore(int index)
    {
        var seats = new Seat[2];
        var seat = new Seat(5);
        int hash = RuntimeHelpers.GetHashCode(seat);
        seats[index] = seat;
        return RuntimeHelpers.GetHashCode(seats[index]) == hash;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static bool TwoBoxesAreSame(int value)
    {
        object first = value, second = value;
        return ReferenceEquals(first, second);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static bool TwoEmptyObjectsAreEqual() => new Empty().Equals(new Empty());

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        Console.WriteLine("same after a store " + SameAfterStore(1));
        Console.WriteLine("hash survives a store " + HashSurvivesStore(1));
        Console.WriteLine("two boxes are the same " + TwoBoxesAreSame(3));
        Console.WriteLine("two empty objects are equal " + TwoEmptyObjectsAreEqual());
        return 0;
    }
}
