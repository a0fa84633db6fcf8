using System;
using System.Reflection;

namespace Passlab;

static class Activation
{
    public static T CreateInstance<T>() => PerTypeFactories.Create<T>(false);
    public static object CreateInstance(Type type, bool nonPublic, bool wrapExceptions) => PerType.Create(Types.Checked(type), nonPublic);

    internal static Exception CannotCreate(string type, Facts facts, int access)
    {
        string reason = (facts & Facts.Interface) != 0 ? "Cannot create an instance of an interface." : (facts & Facts.Abstract) != 0 ? "Cannot create an abstract class." : "No parameterless constructor defined.";
        return new MissingMethodException(access == 1 && (facts & Facts.Abstract) == 0 ? SR.Format(SR.Arg_NoDefCTor, type) : SR.Format(SR.Activator_CannotCreateInstance, type, reason));
    }
}

/// Each becomes a `factory` function, in which the importer has decided the checks for T.
static class PerTypeFactories
{
    internal static T Create<T>(bool nonPublic)
    {
        if (typeof(T).IsValueType && Vm.ConstructorAccess<T>() == 0)
            return default;
        if ((Vm.FactsOf<T>() & Facts.Abstract) != 0 || Vm.ConstructorAccess<T>() == 0 || Vm.ConstructorAccess<T>() == 1 && !nonPublic)
            throw Activation.CannotCreate(Vm.Describe<T>(), Vm.FactsOf<T>(), Vm.ConstructorAccess<T>());
        try
        {
            return Vm.Construct<T>();
        }
        catch (Exception exception)
        {
            throw new TargetInvocationException(exception);
        }
    }

    internal static object Allocate<T>()
    {
        if ((Vm.FactsOf<T>() & Facts.Nullable) != 0)
            return PerType.Allocate(Vm.ArgumentOf<T>(0));
        if (!FactoryParts.CanAllocate<T>())
            throw FactoryParts.CannotAllocate(Vm.FactsOf<T>());
        Vm.Initialize<T>();
        return Vm.Allocate<T>();
    }
}

/// What the factories of `public/Factories.cs` keep.
static unsafe class FactoryParts
{
    public static nint AllocatorOf(Type type) => PerType.Allocator(Types.Checked(type));
    public static nint ArrayAllocatorOf(Type type) => PerType.ArrayAllocator(Types.Checked(type));
    public static nint ConstructorOf<TSignature>(Type type) => PerType.Constructor<TSignature>(Types.Checked(type));

    internal static bool CanAllocate<T>() => (Vm.FactsOf<T>() & Facts.Abstract) == 0 && typeof(T) != typeof(string) && (int)Vm.FactsOf<T>() >> 24 == 0;

    internal static Exception CannotAllocate(Facts facts) =>
        (facts & Facts.Abstract) != 0 ? new MemberAccessException("Cannot create an abstract class.") : new ArgumentException("Uninitialized Strings cannot be created.");

    internal static object New<T>() => Vm.Allocate<T>();
    internal static Array NewArray<TElement>(int length) => new TElement[length];

    internal static nint Allocator<T>()
    {
        if ((Vm.FactsOf<T>() & Facts.Nullable) != 0)
            return PerType.Allocator(Vm.ArgumentOf<T>(0));
        if (!CanAllocate<T>())
            throw CannotAllocate(Vm.FactsOf<T>());
        Vm.Initialize<T>();
        return (nint)(delegate*<object>)&New<T>;
    }

    internal static nint Constructor<T, TSignature>()
    {
        bool isAbstract = (Vm.FactsOf<T>() & Facts.Abstract) != 0;
        if (Vm.ConstructorOf<T, TSignature>() != 0 && !isAbstract)
            return Vm.ConstructorOf<T, TSignature>();
        if (typeof(TSignature) == typeof(Action))
            throw Activation.CannotCreate(Vm.Describe<T>(), Vm.FactsOf<T>(), Vm.ConstructorAccess<T>());
        throw Vm.ConstructorOf<T, TSignature>() == 0
            ? new MissingMethodException(SR.Format(SR.MissingConstructor_Name, Vm.Describe<T>()))
            : new MemberAccessException(SR.Format(SR.Acc_CreateAbstEx, Vm.Describe<T>()));
    }
}
