// output: default1fancy230.75
// output: Int64 base 3, String base s, System.Collections.Generic.Dictionary`2[System.Int32,System.String[]]
// output: variant
// output: 3aba2
// output: 42 1065353216 16
// output: 7 7 True
using System;
using System.Collections.Generic;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

interface INamed { string Name => "default"; static abstract int Rank { get; } }
struct Plain : INamed { public static int Rank => 1; }
class Fancy : INamed { public string Name => "fancy"; public static int Rank => 2; }
class Base { public virtual string Show<T>(T value) => "base " + value; }
class Derived : Base { public override string Show<T>(T value) => typeof(T).Name + " " + base.Show(value); }
ref struct Cursor(ref int target) { public ref int Target = ref target; }
[InlineArray(4)] struct Four { int first; }
[StructLayout(LayoutKind.Explicit)] struct Bits { [FieldOffset(0)] public float Real; [FieldOffset(0)] public uint Whole; }

static unsafe class Program
{
    static string Describe<T>(T value) where T : INamed => value.Name + T.Rank;
    static T Sum<T>(params ReadOnlySpan<T> values) where T : INumber<T>
    {
        T total = T.Zero;
        foreach (T value in values)
            total += value;
        return total;
    }
    static int Twice(int x) => 2 * x;

    static void Main()
    {
        Console.WriteLine(Describe(new Plain()) + Describe(new Fancy()) + Sum(1, 2) + Sum(0.5, 0.25));
        Base shown = new Derived();
        Console.WriteLine(shown.Show(3L) + ", " + shown.Show("s") + ", " + new Dictionary<int, string[]>().GetType());
        IEnumerable<object> wide = new List<string> { "variant" };
        Action<string> narrow = new Action<object>(Console.WriteLine);
        foreach (object item in wide)
            narrow((string)item);
        string log = "";
        Func<int> first = () => (log += "a").Length, both = first + (() => (log += "b").Length) + first;
        Console.WriteLine(both() + log + (both - first).GetInvocationList().Length);
        delegate*<int, int> pointer = &Twice;
        var four = new Four();
        new Cursor(ref four[2]).Target = pointer(21);
        Console.WriteLine(four[2] + " " + new Bits { Real = 1 }.Whole + " " + sizeof(Four));
        Array grid = new int[2, 3];
        grid.SetValue(7, 1, 2);
        Console.WriteLine(((int[,])grid)[1, 2] + " " + grid.GetValue(1, 2) + " " + new Plain().Equals(new Plain()));
    }
}
