using System;
using System.Collections.Generic;

namespace Passlab;

// The library picks its default comparers and sorters by reflection. These pick the same classes at import.

static class Comparers<T>
{
    static readonly Comparer<T> chosen = (Comparer<T>)(
        Vm.Implements<T>(typeof(IComparable<>)) ? Vm.Instantiate<T>(typeof(GenericComparer<>))
        : (Vm.FactsOf<T>() & Facts.Nullable) != 0 ? Vm.Instantiate<T>(typeof(NullableComparer<>))
        : typeof(T).IsEnum ? Vm.Instantiate<T>(typeof(EnumComparer<>))
        : new ObjectComparer<T>());

    public static Comparer<T> get_Default() => chosen;
}

static class EqualityComparers<T>
{
    static readonly EqualityComparer<T> chosen = (EqualityComparer<T>)(
        typeof(T) == typeof(string) ? new StringEqualityComparer()
        : Vm.Implements<T>(typeof(IEquatable<>)) ? Vm.Instantiate<T>(typeof(GenericEqualityComparer<>))
        : (Vm.FactsOf<T>() & Facts.Nullable) != 0 ? Vm.Instantiate<T>(typeof(NullableEqualityComparer<>))
        : typeof(T).IsEnum ? Vm.Instantiate<T>(typeof(EnumEqualityComparer<>))
        : new ObjectEqualityComparer<T>());

    public static EqualityComparer<T> get_Default() => chosen;
}

static class Sorters<T>
{
    public static IArraySortHelper<T> CreateArraySortHelper() =>
        Vm.Implements<T>(typeof(IComparable<>)) ? (IArraySortHelper<T>)Vm.Instantiate<T>(typeof(GenericArraySortHelper<>)) : new ArraySortHelper<T>();
}

static class Sorters<TKey, TValue>
{
    public static IArraySortHelper<TKey, TValue> CreateArraySortHelper() =>
        Vm.Implements<TKey>(typeof(IComparable<>)) ? (IArraySortHelper<TKey, TValue>)Vm.Instantiate<TKey>(typeof(GenericArraySortHelper<,>)) : new ArraySortHelper<TKey, TValue>();
}
